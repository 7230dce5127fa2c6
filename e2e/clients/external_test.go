//go:build clients

package clients

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/resptest"
)

// A program is a command and the directory to run it in.
type program struct {
	dir  string
	args []string
}

func (p program) start(t *testing.T, s sidecar) (wait func() string) {
	var output strings.Builder
	command := exec.CommandContext(t.Context(), p.args[0], p.args[1:]...)
	command.Dir, command.Stdout, command.Stderr = p.dir, &output, t.Output()
	command.Env = append(os.Environ(), "REDIS_URL=redis://"+s.addr)
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	return func() string {
		if err := command.Wait(); err != nil {
			t.Fatalf("%v: %v\n%s", p.args, err, &output)
		}
		return output.String()
	}
}

// check runs a program of testdata, which asks for the row's change and then waits for it in BLPOP.
func (p program) check(t *testing.T) {
	inBothModes(t, func(t *testing.T, s sidecar) {
		wait, c := p.start(t, s), resptest.Dial(t, s.addr)
		c.Await("LPOP asks", "rename")
		s.rename()
		c.Play("RPUSH answers renamed => 1")
		t.Log(wait())
	})
}

// example runs a program of examples/clients.
func (p program) example(t *testing.T, null string) {
	inBothModes(t, func(t *testing.T, s sidecar) {
		shows(t, "Corner Bakery\n"+null+"\nhello\n")(p.start(t, s)(), nil)
	})
}

const examples = "../../examples/clients"

func TestPython(t *testing.T) {
	python := cmp.Or(os.Getenv("PYTHON"), "python3")
	t.Run("redis-py", program{"testdata", []string{python, "redis_py.py"}}.check)
	program{examples, []string{python, "client.py"}}.example(t, "None")
}

func TestNode(t *testing.T) {
	dir := t.TempDir()
	for _, source := range []string{"testdata", examples} {
		if err := os.CopyFS(dir, os.DirFS(source)); err != nil {
			t.Fatal(err)
		}
	}
	program{dir, strings.Fields("npm install --no-package-lock --ignore-scripts --no-audit --no-fund")}.start(t, sidecar{})()
	t.Run("ioredis", program{dir, []string{"node", "ioredis.mjs"}}.check)
	t.Run("node-redis", program{dir, []string{"node", "node-redis.mjs"}}.check)
	program{dir, []string{"node", "client.mjs"}}.example(t, "null")
}

func TestJavaExample(t *testing.T) {
	if os.Getenv("CLASSPATH") == "" {
		t.Skip("set CLASSPATH to the absolute paths of Jedis and its dependencies")
	}
	program{examples, []string{"java", "Client.java"}}.example(t, "null")
}
