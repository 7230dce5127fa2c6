package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// A dataset is keys of one shape. Cases that name the same prefix share them.
type dataset struct {
	prefix         string
	keys, elements int
	size           int // of $value, on average
	// fill makes a key, or adds an element to it. Its part after a + repeats, for several elements at once.
	fill string
}

// elementsAtOnce is the most that one command of a fill adds.
const elementsAtOnce = 100

// sized is the dataset with other numbers of keys and elements, under a prefix of its own.
func (d dataset) sized(keys, elements int) dataset {
	d.prefix, d.keys, d.elements = d.prefix+strconv.Itoa(elements), keys, elements
	return d
}

// A template is an operation: commands parted by semicolons, with the variables of dataset.lookup.
// The reply to a command may be empty only if a ? precedes it. A word such as ...$score,$member repeats for each element.
type template struct {
	commands [][]string
	needed   []bool
}

func parseTemplate(text string) (t template) {
	for command := range strings.SplitSeq(text, ";") {
		command, optional := strings.CutPrefix(strings.TrimSpace(command), "?")
		t.commands, t.needed = append(t.commands, strings.Fields(command)), append(t.needed, !optional)
	}
	return t
}

const (
	// collatz only computes.
	collatz = `local steps = 0
for start = 1, 40 do
  local n = start
  while n > 1 do n = n % 2 == 0 and n / 2 or 3 * n + 1; steps = steps + 1 end
end
return steps`
	unlock  = `if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0`
	recode  = `local doc = cjson.decode('{"id":7,"tags":["a","b"],"price":1.5}'); doc.note = ARGV[1]; return cjson.encode(doc)`
	library = "#!lua name=bench\nredis.register_function('bump', function(keys) return redis.call('INCR', keys[1]) end)"
)

var scriptVariables = map[string]string{
	"limiter": limiter, "collatz": collatz, "unlock": unlock, "recode": recode, "library": library,
	"limiterSHA": limiterSHA, "collatzSHA": digest(collatz), "unlockSHA": digest(unlock), "recodeSHA": digest(recode),
}

// lookup gives a variable's text for one element of one key.
func (d dataset) lookup(name string, id, element int) string {
	switch name {
	case "key":
		return d.prefix + ":" + strconv.Itoa(id)
	case "next":
		return d.lookup("key", (id+1)%d.keys, 0)
	case "tenKeys":
		return d.lookup("key", (id+element*7919)%d.keys, 0)
	case "padded": // as redis-benchmark spells a key's number
		return fmt.Sprintf("%012d", id)
	case "value":
		return sizedValue(id+element, d.size)
	case "member":
		return "member:" + strconv.Itoa(element)
	case "other":
		return d.lookup("member", id, (element+1)%d.elements)
	case "n":
		return strconv.Itoa(element)
	case "elements":
		return strconv.Itoa(d.elements)
	case "size":
		return strconv.Itoa(d.size)
	case "ownScript":
		return "return " + strconv.Itoa(id)
	case "ownLibrary":
		return fmt.Sprintf("#!lua name=lib%d\nredis.register_function('f%[1]d', function() return 1 end)", id)
	case "unique":
		return strconv.Itoa(id*d.elements + element)
	case "score":
		return strconv.Itoa(element * 7919 % d.elements)
	case "entry":
		return strconv.Itoa(element+1) + "-1"
	case "lon": // within some 20 km of 13.4, 52.5
		return strconv.FormatFloat(13.1+float64(element*7919%6007)/1e4, 'f', 4, 64)
	case "lat":
		return strconv.FormatFloat(52.3+float64(element*104729%4001)/1e4, 'f', 4, 64)
	}
	text := cmp.Or(scriptVariables[name], scalingScripts[name], tableProgram(name))
	if text == "" {
		panic("no variable $" + name)
	}
	return text
}

func (d dataset) expand(args, words []string, id, element int) []string {
	for _, word := range words {
		if word == "$tenKeys" {
			for i := range 10 {
				args = append(args, d.lookup("tenKeys", id, i))
			}
			continue
		}
		if each, repeats := strings.CutPrefix(word, "..."); repeats {
			for i := range d.elements {
				args = d.expand(args, strings.Split(each, ","), id, i)
			}
			continue
		}
		args = append(args, os.Expand(word, func(name string) string { return d.lookup(name, id, element) }))
	}
	return args
}

func (d dataset) request(t template, id, element int) request {
	r := make(request, len(t.commands))
	for i, words := range t.commands {
		r[i] = d.expand(make([]string, 0, len(words)), words, id, element)
	}
	return r
}

// operations draws an element of a key for each run of the template.
func (d dataset) operations(t template) workload {
	return workload{keys: d.keys * d.elements, next: func(id, _ int, _ string) request { return d.request(t, id%d.keys, id/d.keys) }}
}

// piecesPerKey is how many of filling's ids make one key.
func (d dataset) piecesPerKey() int { return (d.elements + elementsAtOnce - 1) / elementsAtOnce }

func (d dataset) filling() workload {
	if d.fill == "" {
		return workload{}
	}
	head, repeated, _ := strings.Cut(d.fill, "+")
	t, words, pieces := parseTemplate(head), strings.Fields(repeated), d.piecesPerKey()
	return workload{keys: d.keys * pieces, fill: func(piece int, _ string) (r request) {
		id, first := piece/pieces, piece%pieces*elementsAtOnce
		for element := first; element < min(first+elementsAtOnce, d.elements); element++ {
			if len(words) == 0 || element == first {
				r = append(r, d.request(t, id, element)...)
			}
			r[0] = d.expand(r[0], words, id, element)
		}
		return r
	}}
}
