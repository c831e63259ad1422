// Runs hashicorp/memberlist, unchanged, as a node for the membership workload.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"
)

type message struct {
	Src  string `json:"src"`
	Dest string `json:"dest"`
	Body body   `json:"body"`
}

type body struct {
	Type      string `json:"type"`
	MsgID     int    `json:"msg_id,omitempty"`
	InReplyTo int    `json:"in_reply_to,omitempty"`
	// Of init.
	NodeIDs    []string `json:"node_ids,omitempty"`
	Life       int      `json:"life,omitempty"`
	Generation int      `json:"generation,omitempty"`
	// Of packets and streams.
	Stream  uint32 `json:"stream,omitempty"`
	Segment int    `json:"segment,omitempty"`
	Data    []byte `json:"data,omitempty"`
}

var stdin, stdout = bufio.NewReader(os.Stdin), json.NewEncoder(os.Stdout)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func receive() (m message) {
	line, err := stdin.ReadBytes('\n')
	check(err)
	check(json.Unmarshal(line, &m))
	return m
}

// join tries the first node until this one has a member, as an agent's retry_join does.
func join(list *memberlist.Memberlist) {
	for list.NumMembers() == 1 {
		if _, err := list.Join([]string{address(0).String()}); err == nil {
			return
		}
		time.Sleep(time.Second)
	}
}

func leave(list *memberlist.Memberlist, trace *tracer) {
	trace.write(`"kind":"leave"`)
	if err := list.Leave(5 * time.Second); err != nil {
		log.Print(err)
	}
	trace.observe()
	trace.write(`"kind":"end"`)
	os.Exit(0)
}

func main() {
	first := receive()
	self := slices.Index(first.Body.NodeIDs, first.Dest)
	network := newTransport(first.Body.NodeIDs, self)
	trace := newTracer(first.Dest, first.Body.Life)

	config := memberlist.DefaultLANConfig()
	config.Name = first.Dest
	if first.Body.Generation > 0 {
		config.Name = fmt.Sprintf("%s#%d", first.Dest, first.Body.Generation)
	}
	config.Transport = network
	config.Logger = log.New(trace, "", 0)
	// It changes no decision, and would take most of a sweep's time.
	config.EnableCompression = false
	list, err := memberlist.Create(config)
	check(err)
	trace.start(list, config)
	network.send(first.Src, body{Type: "init_ok", InReplyTo: first.Body.MsgID})
	if self > 0 {
		go join(list)
	}
	for {
		m := receive()
		trace.observe()
		if m.Body.Type == "leave" {
			go leave(list, trace)
		} else {
			network.deliver(m)
		}
	}
}
