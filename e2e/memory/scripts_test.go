package memory

import (
	"strconv"
	"strings"
	"testing"
)

func TestAFullCacheMakesRoomForAScriptsReplies(t *testing.T) {
	p := startEvicting(t, 64*megabyte)
	p.Play("CONFIG SET maxmemory-policy volatile-lru => OK") // so that the jobs are not the victim
	fillers := batchOf(func(i int) []string {
		return []string{"SET", serial + strconv.Itoa(i), strings.Repeat("v", valueBytes), "EX", "999"}
	})
	job := strings.Repeat("j", 4*megabyte)
	for script, want := range map[string]string{
		"return redis.call('lpop', KEYS[1])":          job,
		"return redis.call('lindex', KEYS[1], 0)":     job,
		"return #(redis.call('lpop', KEYS[1]) .. '')": strconv.Itoa(len(job)),
	} {
		p.write(1, 40*megabyte, fillers)
		p.Play("RPUSH jobs " + job + " => 1")
		p.write(1, 5*megabyte, fillers)
		if got := p.Do(`EVAL "` + script + `" 1 jobs`); strings.Trim(got, `"`) != want {
			t.Errorf("%s: %.200s", script, got)
		}
		p.Do("DEL jobs")
	}
}

func TestAScriptReturnsAllThatItHasPopped(t *testing.T) {
	const jobs, popAll = 1500, `local taken = {}
		for i = 1, ARGV[1] do
			local job = redis.pcall('lpop', 'jobs')
			if type(job) ~= 'string' then break end
			taken[i] = job
		end
		return taken`
	eval := func(most int) [][]string { return [][]string{{"EVAL", popAll, "0", strconv.Itoa(most)}} }
	var many [][]string
	for range jobs / 10 {
		many = append(many, eval(10)...)
	}
	for name, requests := range map[string][][]string{"one script": eval(jobs), "a transaction of them": inTransaction(many)} {
		t.Run(name, func(t *testing.T) {
			p := start(t, 64*megabyte)
			for range jobs {
				p.Do("RPUSH jobs " + strings.Repeat("j", valueBytes))
			}
			p.fill(filler)
			values, errors := p.exchange(requests)
			if left := p.Do("LLEN jobs"); values == 0 || left != strconv.Itoa(jobs-values) {
				t.Errorf("%d jobs came and %s are left of %d: %.300q", values, left, jobs, errors)
			}
		})
	}
}
