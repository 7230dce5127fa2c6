package btree

// orderlyItems is how full members that come in order leave a node.
const orderlyItems = maxItems * 7 / 8

// Pack fills the leaves as members that come in order do. In any other order they take a quarter more.
func (s *Set) Pack() {
	s.pack(s.node(s.root, s.height))
	s.lowerRoot()
}

func (s *Set) pack(n node) {
	for i := 0; n.height > 1 && i < n.len(); i++ {
		s.pack(s.below(n, i))
	}
	for i := 0; n.height == 1 && i < n.len(); {
		lower := s.below(n, i)
		if i+1 == n.len() || lower.len() > orderlyItems {
			s.describe(n, i, n.child(i))
			i++
			continue
		}
		upper := s.below(n, i+1)
		lower.take(upper, 0, min(upper.len(), orderlyItems+1-lower.len()))
		if upper.len() == 0 {
			s.freeNode(n.child(i + 1))
			n.drop(i+1, i+2)
		}
	}
}
