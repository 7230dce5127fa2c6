package protocol

import (
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/app/apptest"
	"github.com/tiercel-cache/tiercel/e2e/resptest"
	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestRedisTools(t *testing.T) {
	_, port, _ := net.SplitHostPort(apptest.Start(t, "").Addr)
	for _, c := range []struct{ command, input, want string }{
		{"redis-cli --pipe", "SET greeting hello\r\nHSET user name ann\r\n", "errors: 0, replies: 2"},
		{"redis-cli -3 GET greeting", "", "hello"},
		{"redis-cli --scan --pattern u*", "", "user"},
		{"redis-cli --bigkeys", "", "with 5 bytes"},
		{"redis-cli --memkeys", "", "1 strings with"},
		{"redis-benchmark -q -n 200 -c 4 -t ping,set,get,hset,mset", "", "MSET"},
	} {
		words := strings.Fields(c.command)
		cmd := exec.CommandContext(t.Context(), testenv.Redis.Program(t, words[0]), append([]string{"-p", port}, words[1:]...)...)
		cmd.Stdin = strings.NewReader(c.input)
		if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), c.want) || strings.Contains(string(output), "WARNING") {
			t.Errorf("%s: %v\n%s", c.command, err, output)
		}
	}
}

func TestMetricsCountCommandsAndNameNoKey(t *testing.T) {
	tiercel := apptest.Start(t, "", "--admin", "127.0.0.1:0")
	resptest.Dial(t, tiercel.Addr).Play("SET private 1 => OK\nGET private => \"1\"\nINFO => \"...")
	response, err := http.Get("http://" + tiercel.AdminAddr + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	for text, want := range map[string]bool{`tiercel_commands_total{command="get"} 1`: true, `tiercel_hits_total{tier="l2"} 1`: true, "private": false} {
		if strings.Contains(string(body), text) != want {
			t.Errorf("%q present: want %v in\n%s", text, want, body)
		}
	}
}
