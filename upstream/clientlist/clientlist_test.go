package clientlist

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/internal/resp"
	"github.com/tiercel-cache/tiercel/internal/store"
	"github.com/tiercel-cache/tiercel/upstream/client"
)

func clientList(lines ...string) []client.Reply {
	var w resp.Writer
	w.Text(strings.Join(lines, "\n"))
	return []client.Reply{w.Buf}
}

func TestOnlyLiveNameListsCount(t *testing.T) {
	want := []store.RemoteClient{
		{ID: 7, Addr: "/run/t.sock:0", Name: "a/b,c%+=", Opened: time.Unix(9, 0), DB: 2, Subscribed: true},
		{ID: 8, Addr: "[::1]:80", Name: "w", Opened: time.Unix(10, 0)},
	}
	line := func(name, idle string) string {
		return "id=1 addr=10.0.0.1:5 name=" + name + " age=99 idle=" + idle + " lib-name=x"
	}
	lists := findNameLists(clientList(
		line("tiercel", "0"), line(encodeNames("A", want), "1"), line(encodeNames("A", want[:1]), "6"), line(encodeNames("DEAD", want), "11")))
	if got := decodeNames(lists["A"].entries); len(lists) != 1 || !slices.Equal(got, want) {
		t.Errorf("got %v from %v", got, lists)
	}
}

func TestNameListIsBounded(t *testing.T) {
	clients := slices.Repeat([]store.RemoteClient{{Name: strings.Repeat("%", longestClientName)}}, 1000)
	if size := len(encodeNames("A", clients)); size > largestNameList+4*longestClientName {
		t.Errorf("the list has %d bytes", size)
	}
}

func FuzzNameLists(f *testing.F) {
	f.Add("id=1 addr=a:1 name=" + namesPrefix + "A/1,x%20y,w,0,0,true/2,x,w%0Aid=3,0,0,false idle=0")
	f.Fuzz(func(t *testing.T, text string) {
		for _, list := range findNameLists(clientList(text)) {
			for _, c := range decodeNames(list.entries) {
				if c.Name == "" || strings.ContainsAny(c.Name+c.Addr, " \r\n") {
					t.Fatalf("%+v would break a line", c)
				}
			}
		}
	})
}
