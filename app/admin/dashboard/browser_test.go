package dashboard_test

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

const waitTimeout = time.Minute

type params map[string]any

// A browser is one page of a headless Chromium, driven over its DevTools pipe.
type browser struct {
	t         *testing.T
	to, from  *os.File
	messages  *bufio.Reader
	lastID    int
	session   string
	requested []string // every URL that the page has asked for
	faults    []string // uncaught exceptions, and what the content policy blocked
}

func openBrowser(t *testing.T) *browser {
	t.Helper()
	profile, err := os.MkdirTemp("", "chromium") //nolint:usetesting // its helpers may outlive it for a moment, which t.TempDir takes for a failure
	check(t, err)
	cmd := exec.Command(testenv.Chromium.Program(t, "chromium"), "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--hide-scrollbars")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	its, to, err := os.Pipe()
	check(t, err)
	from, ours, err := os.Pipe()
	check(t, err)
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{its, ours}, &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	_, _ = its.Close(), ours.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_, _, _, _ = cmd.Wait(), to.Close(), from.Close(), os.RemoveAll(profile)
	})
	b := &browser{t: t, to: to, from: from, messages: bufio.NewReader(from)}
	target := b.call("Target.createTarget", params{"url": "about:blank"}).TargetID
	b.session = b.call("Target.attachToTarget", params{"targetId": target, "flatten": true}).SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.call(domain+".enable", params{})
	}
	return b
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A result has the fields of all the answers that the tests read.
type result struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value string }
}

func (b *browser) call(method string, with params) result {
	b.t.Helper()
	b.lastID++
	request, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params"`
	}{b.lastID, b.session, method, with})
	check(b.t, err)
	_, err = b.to.Write(append(request, 0))
	check(b.t, err)
	check(b.t, b.from.SetReadDeadline(time.Now().Add(waitTimeout)))
	for {
		text, err := b.messages.ReadBytes(0)
		check(b.t, err)
		var message struct {
			ID     int
			Method string
			Error  *struct{ Message string }
			Result result
			Params struct {
				Request struct{ URL string }
				Entry   struct{ Source string }
			}
		}
		check(b.t, json.Unmarshal(text[:len(text)-1], &message))
		switch {
		case message.Error != nil && !strings.Contains(message.Error.Message, "navigated"):
			b.t.Fatalf("%s: %s", method, message.Error.Message)
		case message.ID == b.lastID:
			return message.Result
		case message.Method == "Network.requestWillBeSent":
			b.requested = append(b.requested, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Params.Entry.Source == "security":
			b.faults = append(b.faults, string(text))
		}
	}
}

// eval returns an expression's value as text, or "" if it throws. It may use $ for querySelector.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", params{"expression": "String(" + expression + ")", "includeCommandLineAPI": true}).Result.Value
}

// await waits until an element is visible and shows all the texts.
func (b *browser) await(selector string, texts ...string) {
	b.t.Helper()
	b.awaitAfter(func() {}, selector, texts...)
}

// awaitAfter is await for what an action shows, which it repeats in case the server was not yet ready for it.
func (b *browser) awaitAfter(action func(), selector string, texts ...string) {
	b.t.Helper()
	var acted time.Time
	for _, want := range texts {
		for end := time.Now().Add(waitTimeout); ; time.Sleep(50 * time.Millisecond) {
			if time.Since(acted) > time.Second {
				action()
				acted = time.Now()
			}
			got := b.eval("$(`" + selector + "`).checkVisibility() && $(`" + selector + "`).innerText")
			if strings.Contains(got, want) {
				break
			} else if time.Now().After(end) || len(b.faults) > 0 {
				b.t.Fatalf("%s shows %q, want %q in it; faults: %s", selector, got, want, b.faults)
			}
		}
	}
}

// enter types into a field and submits its form.
func (b *browser) enter(selector, text string) {
	b.t.Helper()
	b.eval("($(`" + selector + "`).focus(), $(`" + selector + "`).select())")
	b.call("Input.insertText", params{"text": text})
	b.call("Input.dispatchKeyEvent", params{"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13})
}

func (b *browser) screenshot(path, scheme string, width int) {
	b.t.Helper()
	b.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}})
	for range 2 { // the height follows from the width
		var height int
		check(b.t, json.Unmarshal([]byte(b.eval("Math.max(600, document.body.offsetHeight)")), &height))
		b.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false})
		time.Sleep(200 * time.Millisecond)
	}
	check(b.t, os.WriteFile(path, b.call("Page.captureScreenshot", params{}).Data, 0o600))
}
