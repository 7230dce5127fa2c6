package resp

import "testing"

func TestExecAbortKeepsEveryCodeButERR(t *testing.T) {
	for cause, want := range map[Error]Error{
		"ERR syntax error": "EXECABORT Transaction discarded because of: syntax error",
		"OOM no room":      "EXECABORT Transaction discarded because of: OOM no room",
	} {
		if got := ExecAbort(cause); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnErrorQuotesOnlyTheStartOfALongArgument(t *testing.T) {
	long := make([]byte, 1<<20)
	if got := len(Errorf("%s%s", long, string(long))); got != 128<<10 {
		t.Errorf("the error has %d bytes", got)
	}
}
