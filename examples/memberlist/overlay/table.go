//go:build wasip1

// The build adds this file to the package, since no delegate tells of suspicions or incarnations.

package memberlist

// ReadTable calls visit for each entry of the table of members, the node's own among them.
func (m *Memberlist) ReadTable(visit func(name string, state NodeStateType, incarnation uint32)) {
	m.nodeLock.RLock()
	defer m.nodeLock.RUnlock()
	for _, node := range m.nodes {
		visit(node.Name, node.State, node.Incarnation)
	}
}
