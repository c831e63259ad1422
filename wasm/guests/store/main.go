// A node for the lin-kv workload. The first node holds the store, and the others forward to it.
package main

import (
	"bufio"
	"encoding/json"
	"log"
	"os"
)

// bug names a planted bug. The linker sets it.
var bug string

type object = map[string]any

type message struct {
	Src  string `json:"src"`
	Dest string `json:"dest"`
	Body object `json:"body"`
}

const leader = "n0"

// apply performs a request, and returns the body of its answer.
func apply(store map[any]any, request object) object {
	key := request["key"]
	value, exists := store[key]
	switch {
	case request["type"] == "write":
		store[key] = request["value"]
		return object{"type": "write_ok"}
	case !exists:
		return object{"type": "error", "code": 20}
	case request["type"] == "read":
		return object{"type": "read_ok", "value": value}
	case value != request["from"]:
		return object{"type": "error", "code": 22}
	}
	store[key] = request["to"]
	return object{"type": "cas_ok"}
}

func main() {
	store, out := map[any]any{}, json.NewEncoder(os.Stdout)
	if bug == "panic" {
		store = nil
	}
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		var m message
		if err := json.Unmarshal(in.Bytes(), &m); err != nil {
			log.Fatal(err)
		}
		answer := message{Src: m.Dest, Dest: m.Src}
		switch {
		case m.Body["type"] == "init":
			answer.Body = object{"type": "init_ok", "in_reply_to": m.Body["msg_id"]}
		case m.Dest == leader, bug == "local-reads" && m.Body["type"] == "read":
			answer.Body = apply(store, m.Body)
			answer.Body["in_reply_to"] = m.Body["msg_id"]
		default:
			answer = message{Src: m.Src, Dest: leader, Body: m.Body}
		}
		if err := out.Encode(answer); err != nil {
			log.Fatal(err)
		}
	}
}
