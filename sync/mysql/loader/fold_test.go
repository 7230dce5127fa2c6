package loader

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiercel-cache/tiercel/e2e/testenv"
	"github.com/tiercel-cache/tiercel/sync/mysql/dsn"
	"github.com/tiercel-cache/tiercel/sync/mysql/schema"
)

var collations = flag.String("collations", "^(utf8mb4_(danish_ci|hu_0900_ai_ci|uca1400_czech_ai_ci)|latin1_german2_ci)$",
	"a regular expression for the collations that the test of folds checks")

// lookalikes are texts that some collation finds equal to one another.
func lookalikes() []string {
	pieces := strings.Split("|a|A|aa|Aa|AA|å|Å|a\u030a|ä|a\u0308|ae|æ|o|ö|ø|oe|œ|s|ss|ß|ſ|sz|ssz|szsz|z|zs|c|ch|Ch|cH|cs|ccs|cscs|h|d|dz|dzs|ddzs|dž|ǆ|l|ll|l·|ŀ|lj|ǉ|"+
		"n|ñ|n\u0303|ng|i|I|ı|İ|ij|ĳ|y|u|ü|ue|v|w|th|þ|f|ﬀ|e|é|e\u0301|ệ|e\u0323\u0302|e\u0302\u0323| |\u00a0|\u3000|\t|\x00|\u200b|\u00ad|-|1|１|²|"+
		"и|й|и\u0306|е|ё|σ|ς|Σ|か|カ|ｶ|が|か\u3099|ｶﾞ|あ|ー|ゝ|가|\u1100\u1161|เก|กเ|ำ|\u0e4d\u0e32|ا|آ|ا\u0653|中|😀|😁|\ufffd", "|")
	texts := slices.Clone(pieces)
	for _, first := range []string{"a", "c", "d", "s", "か", "カ", "é"} {
		for _, piece := range pieces {
			texts = append(texts, first+piece, piece+first)
		}
	}
	return texts
}

// A negative entry or a list under one spelling is dropped only if the changed row's spelling folds alike.
func TestFoldJoinsWhatTheCollationDoes(t *testing.T) {
	wanted, texts := regexp.MustCompile(*collations), lookalikes()
	testenv.EachDatabase(t, func(t *testing.T, db *testenv.Database) {
		db.Exec("CREATE TABLE texts (n INT PRIMARY KEY, text VARCHAR(20) CHARACTER SET utf8mb4)")
		var args []any
		for n, text := range texts {
			args = append(args, n, text)
		}
		db.Exec("INSERT INTO texts VALUES "+repeat("(?, ?)", ",", len(texts)), args...)
		src, err := dsn.Parse(db.URL())
		check(t, err)
		pool := schema.Open(src)
		defer pool.Close()
		list, err := schema.QueryText(t.Context(), pool, "SELECT /*M! FULL_COLLATION_NAME, */ COLLATION_NAME, CHARACTER_SET_NAME"+
			" FROM information_schema.COLLATION_CHARACTER_SET_APPLICABILITY WHERE CHARACTER_SET_NAME <> 'binary'")
		check(t, err)
		checked := 0
		for _, row := range list {
			column := &schema.Column{Collation: row[0], Charset: row[len(row)-1]}
			if !wanted.MatchString(column.Collation) {
				continue
			}
			checked++
			f, err := New(pool, src, time.Minute, 0).fold(t.Context(), column)
			check(t, err)
			// The inner comparison leaves out the texts that the charset cannot hold.
			groups, err := schema.QueryText(t.Context(), pool, fmt.Sprintf("SELECT n, DENSE_RANK() OVER (ORDER BY CONVERT(text USING %[1]s) COLLATE %[2]s) FROM texts"+
				" WHERE HEX(CONVERT(CONVERT(text USING %[1]s) USING utf8mb4)) = HEX(text)", column.Charset, column.Collation))
			check(t, err)
			first, apart := map[string]string{}, []string{}
			for _, group := range groups {
				var n int
				_, err := fmt.Sscan(group[0], &n)
				check(t, err)
				if other, seen := first[group[1]]; !seen {
					first[group[1]] = texts[n]
				} else if folded(f, other) != folded(f, texts[n]) {
					apart = append(apart, other+"="+texts[n])
				}
			}
			if len(apart) > 0 {
				t.Errorf("%s: %d equal texts fold apart, such as %+q", column.Collation, len(apart), apart[:min(len(apart), 6)])
			}
			if column.Charset == "utf8mb4" && folded(f, "bob1") == folded(f, "bob2") {
				t.Errorf("%s: unequal texts fold alike", column.Collation)
			}
		}
		t.Logf("checked %d collations", checked)
	})
}

func folded(f *fold, text string) string {
	bytes, _ := f.append(nil, []byte(text))
	return string(bytes)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
