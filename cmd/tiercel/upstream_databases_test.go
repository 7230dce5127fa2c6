package main

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
)

func TestCheckNamesADatabaseThatTheUpstreamLacks(t *testing.T) {
	t.Parallel()
	report, _ := run(t, 1, "TIERCEL_UPSTREAM_TIMEOUT=30s", "check", "--upstream", testenv.StartRedis(t, testenv.Redis, "--databases", "2").URL(),
		"--config", writeFile(t, `policies: [{key: "a*", db: 1}, {key: "b*", db: 2}, {key: "c*", db: 2}]`))
	contains(t, report, `policy "b*": the upstream has no database 2`, `policy "c*": the upstream has no database 2`)
	if strings.Contains(report, "+select") || strings.Contains(report, `"a*"`) {
		t.Errorf("a right or another policy is blamed:\n%s", report)
	}
}
