// A node for the broadcast workload. It passes news on at once, and repairs what was lost.
package main

import (
	"encoding/json"
	"log"
	"math/rand"
	"os"
	"slices"
	"time"
)

type object = map[string]any

type message struct {
	Src, Dest string
	Body      struct {
		Type     string
		MsgID    int      `json:"msg_id"`
		NodeIDs  []string `json:"node_ids"`
		Message  int
		Messages []int
	}
}

type node struct {
	id         string
	peers      []string
	seen, news []int
}

func (n *node) send(dest string, body object) {
	err := json.NewEncoder(os.Stdout).Encode(object{"src": n.id, "dest": dest, "body": body})
	if err != nil {
		log.Fatal(err)
	}
}

func (n *node) handle(m message) {
	reply := object{"type": m.Body.Type + "_ok", "in_reply_to": m.Body.MsgID}
	switch m.Body.Type {
	case "init":
		n.id = m.Dest
		n.peers = slices.DeleteFunc(m.Body.NodeIDs, func(id string) bool { return id == n.id })
	case "broadcast":
		log.Println("accepted", m.Body.Message)
		n.seen = append(n.seen, m.Body.Message)
		n.news = append(n.news, m.Body.Message)
	case "read":
		reply["messages"] = n.seen
	case "gossip":
		n.seen = append(n.seen, m.Body.Messages...)
		slices.Sort(n.seen)
		n.seen = slices.Compact(n.seen)
		return
	}
	n.send(m.Src, reply)
}

// gossip tells every peer of the messages that clients have brought since the last time.
func (n *node) gossip() {
	if len(n.news) > 0 {
		for _, peer := range n.peers {
			n.send(peer, object{"type": "gossip", "messages": n.news})
		}
	}
	n.news = nil
}

// repair tells one peer of every message.
func (n *node) repair() {
	if len(n.peers) > 0 {
		n.send(n.peers[rand.Intn(len(n.peers))], object{"type": "gossip", "messages": n.seen})
	}
}

func main() {
	inbox := make(chan message)
	go func() {
		for in := json.NewDecoder(os.Stdin); ; {
			var m message
			if err := in.Decode(&m); err != nil {
				log.Fatal(err)
			}
			inbox <- m
		}
	}()
	var n node
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case m := <-inbox:
			n.handle(m)
		case <-tick:
			n.gossip()
			n.repair()
		}
	}
}
