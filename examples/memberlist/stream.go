package main

import (
	"net"
	"slices"
)

// The dialer numbers its segments 1, 3, 5 and so on, and the listener 2, 4, 6.
const firstOfDialer, firstOfListener = 1, 2

// stream is a connection whose every write is one message. Nothing is sent again, so after a loss
// it stalls until memberlist's deadline, as TCP does on a bad link.
type stream struct {
	// The end of a pipe that memberlist reads. It brings deadlines with it.
	net.Conn
	incoming   net.Conn
	network    *transport
	id         uint32
	peer       string
	sent, next int
}

func (t *transport) open(id uint32, peer string, sent, next int) *stream {
	s := &stream{network: t, id: id, peer: peer, sent: sent, next: next}
	s.Conn, s.incoming = net.Pipe()
	t.streams[id] = s
	return s
}

func (s *stream) Write(data []byte) (int, error) {
	s.network.send(s.peer, body{Type: packetType(data), Stream: s.id, Segment: s.sent, Data: data})
	s.sent += 2
	return len(data), nil
}

func (s *stream) RemoteAddr() net.Addr {
	return address(slices.Index(s.network.names, s.peer))
}

func (s *stream) deliver(segment int, data []byte) {
	if segment == s.next {
		s.next += 2
		// This fails only if memberlist has closed its end.
		_, _ = s.incoming.Write(data)
	}
}
