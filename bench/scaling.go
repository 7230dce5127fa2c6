package main

import "github.com/tiercel-cache/tiercel/e2e/testenv"

// scalingPrefix starts the names of the scaling set, which looks for costs that grow faster than they do on Redis.
const scalingPrefix = "scaling"

var tenfold = &gauge{unit: "times the cost at a tenth of the size", lowerWins: true, target: 0.5, measure: func(s *stage, c wideCase) []float64 {
	small := s.rateAlone(c)
	c.data = c.data.tenTimes()
	return divide(small, s.rateAlone(c))
}}

var flushEverything = request{{"FLUSHALL", "SYNC"}, {"FUNCTION", "FLUSH", "SYNC"}}

// rateAlone is operations a CPU second, on servers that hold only the case's data.
func (s *stage) rateAlone(c wideCase) []float64 {
	const pipelines = 64
	t := parseTemplate(c.commands)
	f := &field{stage: s, load: &load{workload: c.data.operations(t), depth: c.depth, span: s.turn}}
	f.load.prepareSome(c.conns, false, pipelines*c.depth, s.seed, t.needed)
	for i := range s.processes {
		f.clients = append(f.clients, s.connect(i, c))
		s.check(i, f.clients[i][0].do(flushEverything))
	}
	clear(s.filled)
	s.fill(c.data)
	return f.race().perCPUSecond()
}

// tenTimes multiplies whichever is the largest of a dataset's keys, elements and size.
func (d dataset) tenTimes() dataset {
	switch max(d.keys, d.elements, d.size) {
	case d.keys:
		d.keys *= 10
	case d.elements:
		d.elements *= 10
	default:
		d.size *= 10
	}
	return d
}

func scalingCases() (list []wideCase) {
	shared := &setup{func(s *stage) []server { return []server{s.embedded(withoutL1), s.peer(testenv.Redis)} }}
	logged := &setup{func(s *stage) []server {
		return []server{s.sidecar(withoutL1).logged(), s.peer(testenv.Redis).logged()}
	}}
	add := func(on *setup, f family) {
		list = append(list, cases(f.group, wideCase{setup: on, data: f.data, gauge: tenfold, depth: f.depth, conns: 1}, f.operations...)...)
	}
	for _, f := range scalingFamilies {
		add(shared, f)
	}
	for _, f := range tableFamilies() {
		add(shared, f)
	}
	add(logged, family{"logged", longTexts, deep, renamings})
	add(logged, family{"logged", arguments, whole, []string{"MSET ...$member,$n; DEL ...$member", "MSETNX ...$member,$n; UNLINK ...$member"}})
	return list
}
