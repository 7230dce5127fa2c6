package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

// widePrefix starts the names of the wide set: many short cases, each a step away from a common one.
const widePrefix = "wide"

// A setup is the servers that a run of cases shares, Tiercel first.
type setup struct{ cast func(*stage) []server }

type wideCase struct {
	name     string
	setup    *setup
	data     dataset
	commands string // a template
	gauge    *gauge // nil for perCPUSecond

	depth, conns int // 0 for 16 and for -conns
	zipf, resp3  bool
	via          transport
	subscribers  int
	subscription string
	// unjudged cases are reported and have no target.
	unjudged bool
}

// A stage is a setup that is running.
type stage struct {
	rig
	names     []string
	processes []*testenv.Server
	// filled counts the keys under each dataset's prefix.
	filled map[string]int
	db     *testenv.Database // nil unless the setup has one
}

// chooseWide picks from the wide set or from the scaling set, as the first name says.
func chooseWide(names []string) (chosen []wideCase, err error) {
	set, _, _ := strings.Cut(names[0], "/")
	all := wideCases()
	if set == scalingPrefix {
		all = scalingCases()
	}
	isUnder := func(c wideCase, name string) bool {
		return strings.HasPrefix(set+"/"+c.name+"/", strings.TrimSuffix(name, "/")+"/")
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(c wideCase) bool { return isUnder(c, name) }) {
			return nil, fmt.Errorf("case %q: not in the %s set; `-list %[2]s` names its cases", name, set)
		}
	}
	return slices.DeleteFunc(all, func(c wideCase) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return isUnder(c, name) })
	}), nil
}

func runWide(o options, names []string) error {
	cases, err := chooseWide(names)
	if err != nil {
		return err
	}
	if o.list {
		set, _, _ := strings.Cut(names[0], "/")
		for _, c := range cases {
			fmt.Printf("%s/%-32s %s\n", set, c.name, c.commands)
		}
		return nil
	}
	var rows []row
	var failures []error
	for len(cases) > 0 {
		// A failure may have left the servers in any state, so the cases after it get new ones.
		err := withRig(o, func(r rig) {
			s, shared := &stage{rig: r, filled: map[string]int{}}, cases[0].setup
			for s.start(shared); len(cases) > 0 && cases[0].setup == shared; cases = cases[1:] {
				measured := s.measure(cases[0])
				fmt.Println(measured)
				if rows = append(rows, measured); o.results != "" { // at once, for a run that is cut short
					_, err := gather(o.results, []row{measured})
					s.must(err)
				}
			}
		})
		if err != nil {
			err = fmt.Errorf("%s failed: %w", cases[0].name, err)
			fmt.Println(err)
			failures, cases = append(failures, err), cases[1:]
		}
	}
	return errors.Join(append(failures, report(o, rows))...)
}

func (s *stage) start(with *setup) {
	for _, server := range with.cast(s) {
		s.names, s.processes = append(s.names, server.name), append(s.processes, testenv.Start(s.t, server.spec))
	}
}

func (s *stage) measure(c wideCase) row {
	c.depth, c.conns, c.gauge = cmp.Or(c.depth, 16), cmp.Or(c.conns, s.conns), cmp.Or(c.gauge, perCPUSecond)
	measured := row{Name: c.name, Unit: c.gauge.unit, LowerWins: c.gauge.lowerWins, Limit: c.gauge.limit, Target: c.gauge.target, Servers: s.names}
	if c.unjudged {
		measured.Target = 0
	}
	s.must(testenv.Run(func(t testenv.T) {
		scoped := *s // what the case opens is closed when it ends
		scoped.t = t
		measured.Figures = c.gauge.measure(&scoped, c)
	}))
	return measured
}

// check ends the case if a server failed, and names it.
func (s *stage) check(i int, err error) {
	if err != nil {
		s.t.Fatalf("%s: %v", s.names[i], err)
	}
}

// fill writes the keys of a dataset that the servers do not have yet.
func (s *stage) fill(d dataset) {
	var clients []*client
	for i := range s.processes {
		clients = append(clients, s.connect(i, wideCase{conns: 1})...)
	}
	s.must(fillAll(clients, d.filling(), s.filled[d.prefix]*d.piecesPerKey()))
	s.filled[d.prefix] = max(s.filled[d.prefix], d.keys)
}
