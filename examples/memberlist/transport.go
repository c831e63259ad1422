package main

import (
	"fmt"
	"math/rand"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"
)

const port = 7946

// The first byte of what memberlist sends, as a word for stories and for aiming faults.
var packetTypes = []string{
	"ping", "indirect-ping", "ack", "suspect", "alive", "dead", "push-pull", "compound",
	"user", "compressed", "encrypted", "nack", "checksummed", "error",
}

func packetType(data []byte) string {
	const checksummed, header = 12, 5
	if len(data) > header && data[0] == checksummed {
		data = data[header:]
	}
	if len(data) == 0 || int(data[0]) >= len(packetTypes) {
		return "data"
	}
	return packetTypes[data[0]]
}

func address(node int) *net.UDPAddr {
	return &net.UDPAddr{IP: net.IPv4(10, 0, 0, byte(node)), Port: port}
}

// transport carries memberlist's packets and streams as messages.
type transport struct {
	names    []string
	self     int
	nameAt   map[string]string
	packets  chan *memberlist.Packet
	accepted chan net.Conn
	// Closed streams stay, so that a late segment opens no new one.
	streams map[uint32]*stream
}

func newTransport(names []string, self int) *transport {
	t := &transport{
		names:    names,
		self:     self,
		nameAt:   map[string]string{},
		packets:  make(chan *memberlist.Packet),
		accepted: make(chan net.Conn),
		streams:  map[uint32]*stream{},
	}
	for node, name := range names {
		t.nameAt[address(node).String()] = name
	}
	return t
}

func (t *transport) send(dest string, content body) {
	check(stdout.Encode(message{t.names[t.self], dest, content}))
}

func (t *transport) deliver(m message) {
	if m.Body.Stream == 0 {
		from := address(slices.Index(t.names, m.Src))
		t.packets <- &memberlist.Packet{Buf: m.Body.Data, From: from, Timestamp: time.Now()}
		return
	}
	if t.streams[m.Body.Stream] == nil && m.Body.Segment == firstOfDialer {
		t.accepted <- t.open(m.Body.Stream, m.Src, firstOfListener, firstOfDialer)
	}
	if s := t.streams[m.Body.Stream]; s != nil {
		s.deliver(m.Body.Segment, m.Body.Data)
	}
}

func (t *transport) WriteTo(data []byte, addr string) (time.Time, error) {
	t.send(t.nameAt[addr], body{Type: packetType(data), Data: data})
	return time.Now(), nil
}

func (t *transport) DialTimeout(addr string, _ time.Duration) (net.Conn, error) {
	peer, known := t.nameAt[addr]
	if !known {
		return nil, fmt.Errorf("no node has the address %s", addr)
	}
	return t.open(rand.Uint32()|1, peer, firstOfDialer, firstOfListener), nil
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return address(t.self).IP.To4(), port, nil
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.accepted }
func (t *transport) Shutdown() error                     { return nil }
