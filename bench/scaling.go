package main

import "github.com/tiercel-cache/tiercel/e2e/testenv"

// scalingPrefix starts the names of the scaling set, which looks for costs that grow faster than they do on Redis.
const scalingPrefix = "scaling"

var tenfold = tenfoldWithin(0)

// tenfoldWithin compares with a limit in place of Redis, if that is not 0.
func tenfoldWithin(limit float64) *gauge {
	return &gauge{unit: "times the cost at a tenth of the size", lowerWins: true, limit: limit, target: 0.5, measure: func(s *stage, c wideCase) []float64 {
		small := s.rateAlone(c)
		if c.subscribers *= 10; c.subscribers == 0 {
			c.data = c.data.tenTimes()
		}
		return divide(small, s.rateAlone(c))
	}}
}

var flushEverything = request{{"FLUSHALL", "SYNC"}, {"FUNCTION", "FLUSH", "SYNC"}}

// rateAlone is operations a CPU second, on servers that hold only the case's data.
func (s *stage) rateAlone(c wideCase) (rates []float64) {
	s.must(testenv.Run(func(t testenv.T) {
		scoped := *s // the subscribers leave when it ends
		scoped.t = t
		rates = scoped.enterAlone(c).race().perCPUSecond()
	}))
	return rates
}

func (s *stage) enterAlone(c wideCase) *field {
	const pipelines = 64
	t := parseTemplate(c.commands)
	f := &field{stage: s, load: &load{workload: c.data.operations(t), depth: c.depth, span: s.turn}}
	f.load.prepareSome(c.conns, false, pipelines*c.depth, s.seed, t.needed)
	for i := range s.processes {
		f.clients = append(f.clients, s.connect(i, c))
		s.check(i, f.clients[i][0].do(flushEverything))
		if c.subscribers > 0 {
			f.audiences = append(f.audiences, s.subscribe(i, c))
		}
	}
	clear(s.filled)
	s.fill(c.data)
	return f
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
	for _, f := range pubSubFamilies {
		base := wideCase{setup: shared, data: dataset{"news", 1, 1, 90, ""}, gauge: tenfold, depth: deep, conns: 1, subscribers: f.subscribers, subscription: f.subscription}
		list = append(list, cases(f.group, base, f.operations...)...)
	}
	// The Redis that the tests install has no Bloom filters, so these are held to a constant and a linear cost.
	alone := &setup{func(s *stage) []server { return []server{s.embedded(withoutL1)} }}
	for _, f := range bloomFamilies {
		growth := map[int]float64{deep: 1, whole: 10}[f.depth]
		list = append(list, cases(f.group, wideCase{setup: alone, data: f.data, gauge: tenfoldWithin(growth), depth: f.depth, conns: 1}, f.operations...)...)
	}
	add(logged, family{"logged", longTexts, deep, renamings})
	add(logged, family{"logged", arguments, whole, []string{"MSET ...$member,$n; DEL ...$member", "MSETNX ...$member,$n; UNLINK ...$member"}})
	return list
}
