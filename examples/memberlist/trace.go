package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	metrics "github.com/armon/go-metrics"
	"github.com/hashicorp/memberlist"
)

var kinds = map[memberlist.NodeStateType]string{
	memberlist.StateAlive:   "alive",
	memberlist.StateSuspect: "suspect",
	memberlist.StateDead:    "dead",
	memberlist.StateLeft:    "dead",
}

type record struct {
	member      string
	state       memberlist.NodeStateType
	incarnation uint32
}

// tracer writes a SWIM_TRACE record for each change in memberlist's table of members.
//
// memberlist counts or logs each change but the removal of a tombstone. So the tracer is its
// metrics sink and its log, and reads the table after any step in which it hears from memberlist.
type tracer struct {
	metrics.BlackholeSink
	node           string
	life, sequence int
	began          time.Time
	stirred        chan struct{}
	list           *memberlist.Memberlist
	own            record
	held, current  []record
}

func newTracer(node string, life int) *tracer {
	t := &tracer{node: node, life: life, began: time.Now(), stirred: make(chan struct{}, 1)}
	_, err := metrics.NewGlobal(&metrics.Config{FilterDefault: true, TimerGranularity: 1}, t)
	check(err)
	return t
}

func (t *tracer) stir() {
	select {
	case t.stirred <- struct{}{}:
	default:
	}
}

func (t *tracer) IncrCounterWithLabels([]string, float32, []metrics.Label) { t.stir() }
func (t *tracer) AddSampleWithLabels([]string, float32, []metrics.Label)   { t.stir() }

func (t *tracer) Write(line []byte) (int, error) {
	t.stir()
	return os.Stderr.Write(line)
}

func (t *tracer) write(format string, values ...any) {
	fmt.Fprintf(os.Stderr, `SWIM_TRACE {"node":%q,"life":%d,"sequence":%d,"time_us":%d,%s}`+"\n",
		t.node, t.life, t.sequence, time.Since(t.began).Microseconds(), fmt.Sprintf(format, values...))
	t.sequence++
}

func (t *tracer) start(list *memberlist.Memberlist, config *memberlist.Config) {
	t.list, t.own = list, record{member: config.Name, incarnation: 1}
	suspicion := config.ProbeInterval * time.Duration(config.SuspicionMult)
	t.write(`"kind":"start","format":1,"identity":%q,"incarnation":%d,"min_suspicion_us":%d,"tombstone_us":%d`,
		t.own.member, t.own.incarnation, suspicion.Microseconds(), config.GossipToTheDeadTime.Microseconds())
	go func() {
		for range t.stirred {
			t.observe()
		}
	}()
}

// observe writes what has changed since it was last called.
func (t *tracer) observe() {
	t.current = t.current[:0]
	t.list.ReadTable(func(name string, state memberlist.NodeStateType, incarnation uint32) {
		if name != t.own.member {
			t.current = append(t.current, record{name, state, incarnation})
		} else if incarnation != t.own.incarnation {
			t.own.incarnation = incarnation
			t.write(`"kind":"raise","incarnation":%d`, incarnation)
		}
	})
	if slices.Equal(t.held, t.current) {
		return
	}
	for _, now := range t.current {
		if !slices.Contains(t.held, now) {
			t.write(`"kind":%q,"member":%q,"incarnation":%d`, kinds[now.state], now.member, now.incarnation)
		}
	}
	for _, old := range t.held {
		if !slices.ContainsFunc(t.current, func(now record) bool { return now.member == old.member }) {
			t.write(`"kind":"forget","member":%q`, old.member)
		}
	}
	t.held, t.current = t.current, t.held
}
