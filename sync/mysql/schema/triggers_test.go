package schema

import (
	"strings"
	"testing"

	"github.com/tiercel-cache/tiercel/sync/source"
)

func TestGrantsTrigger(t *testing.T) {
	for grants, want := range map[string]bool{
		"GRANT SELECT, TRIGGER ON *.* TO `u`@`%`":                                 true,
		"GRANT ALL PRIVILEGES ON `a_b`.* TO `u`@`%`":                              true,
		"GRANT TRIGGER ON \"a\\_b\".* TO u":                                       true,
		"GRANT SELECT (`x`, y), TRIGGER ON `a_b`.`t` TO u":                        true,
		"GRANT SELECT ON `a_b`.* TO u;GRANT TRIGGER ON `a_b`.* TO `a role`":       true,
		"GRANT SELECT ON *.* TO `TRIGGER`@`%`":                                    false,
		"GRANT SELECT (`TRIGGER`) ON `a_b`.`t` TO u":                              false,
		"GRANT TRIGGER ON `a_b`.`u` TO u;GRANT TRIGGER ON `c`.`t` TO u":           false,
		"GRANT ALL PRIVILEGES ON PROCEDURE `a_b`.`t` TO u;GRANT `ALL`@`%` TO u":   false,
		"GRANT TRIGGER ON `a_b`.* TO u;GRANT SELECT ON `a\\_b`.* TO u":            false,
		"GRANT TRIGGER ON *.* TO `u`@`%`;REVOKE TRIGGER ON `a_b`.* FROM `u`@`%`;": false,
	} {
		if got := grantsTrigger(strings.Split(grants, ";"), source.TableName{Database: "a_b", Table: "t"}); got != want {
			t.Errorf("%s: got %t", grants, got)
		}
	}
}
