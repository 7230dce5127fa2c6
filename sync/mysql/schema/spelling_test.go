package schema

import (
	"math/big"
	"slices"
	"strings"
	"testing"
)

func columnOf(base, columnType, size, precision, scale string) *Column {
	return newColumn([]string{"c", "1", base, columnType, "NO", "", "", "utf8mb4_general_ci", size, precision, scale, ""})
}

// spellings has, for each column, a canonical form and then its other spellings. Those after "" stand for nothing.
var spellings = []struct {
	column *Column
	values [][]string
}{
	{columnOf("tinyint", "tinyint(1)", "", "3", "0"), [][]string{{"1", "true", "True", "TRUE"}, {"0", "false"}, {"", "", "tRue", "yes", "01"}}},
	{columnOf("tinyint", "tinyint", "", "3", "0"), [][]string{{"", "true", "007"}}},
	{columnOf("bit", "bit(1)", "", "1", ""), [][]string{{"0", "False"}}},
	{columnOf("int", "int(4) unsigned zerofill", "", "10", "0"), [][]string{{"7", "0007"}, {"0", "0000"}, {"", "007", "00007"}}},
	{columnOf("decimal", "decimal(5,2)", "", "5", "2"), [][]string{
		{"9.50", "9.5", "9.5000", "0.95e1", "950E-2"}, {"100.00", "100", "1E+2"}, {"0.00", "0", "-0.0", "0E-8"}, {"-0.05", "-5e-2"},
		{"", "9.555", "1000", "1e999", "09.5", "9.", ".5", "+9.5"},
	}},
	{columnOf("decimal", "decimal(3,0)", "", "3", "0"), [][]string{{"70", "70.0", "7e1"}, {"0", "0.0"}, {"", "0.5"}}},
	{columnOf("double", "double", "", "22", ""), [][]string{{"2", "2.0"}, {"1e-07", "1e-7", "1.0E-7", "0.0000001"}, {"", "NaN", "Inf", "0x1p2", "1e999", "1_0"}}},
	{columnOf("date", "date", "", "", ""), [][]string{
		{"2024-02-29", "20240229", "2024-02-29T00:00:00.000Z", "2024-02-29 00:00:00 +0800"}, {"", "20230229", "2024-02-29T00:00:01", "2024-02-29T00:00:00.1"},
	}},
	{columnOf("datetime", "datetime(2)", "", "", "2"), [][]string{
		{"2024-02-29 06:00:00.00", "2024-02-29T06:00", "2024-02-29T06:00:00+08:00", "2024-02-28T22:00:00Z", "2024-02-28 22:00:00 +0000 UTC", "2024-02-28T17:30:00-04:30"},
		{"2024-02-29 00:00:00.50", "2024-02-29 00:00:00.5", "2024-02-29T00:00:00.500000000"}, {"2024-02-29 00:00:00.00", "2024-02-29"},
		{"", "2024-02-29T06:00:00.125", "2024-02-30T06:00", "2024-02-29T24:00", "2024-02-29T06", "1709179200"},
	}},
	{columnOf("timestamp", "timestamp", "", "", "0"), [][]string{{"2024-02-29 06:00:00", "2024-02-29T06:00:00.000", "2024-02-29 06:00:00 UTC", "2024-02-29T14:00:00+08:00"}}},
	{columnOf("time", "time", "", "", "0"), [][]string{{"01:30:00", "1:30:00", "01:30", "01:30:00.000"}, {"-100:00:00", "-100:00"}, {"", "1:60", "1"}}},
	{columnOf("binary", "binary(16)", "16", "", ""), [][]string{
		{"0123456789:;<=>?", "303132333435363738393a3b3c3d3e3f", "30313233-3435-3637-3839-3A3B3C3D3E3F"}, {"", "3031", "3031323334-35-3637-3839-3a3b3c3d3e3f", strings.Repeat("g", 32)},
	}},
	{columnOf("varbinary", "varbinary(2)", "2", "", ""), [][]string{{"", "6162"}}},
	{columnOf("uuid", "uuid", "", "", ""), [][]string{{"123e4567-e89b-12d3-a456-426614174000", "123E4567-E89B-12D3-A456-426614174000", "123e4567e89b12d3a456426614174000"}}},
	{columnOf("inet6", "inet6", "", "", ""), [][]string{{"::1", "0:0:0:0:0:0:0:1"}, {"fe80::a", "FE80::A"}, {"", "fe80::a%eth0"}}},
	{columnOf("enum", "enum('open','on-hold')", "7", "", ""), [][]string{{"on-hold", "ON-HOLD"}, {"", "ON_HOLD", "1"}}},
}

func TestCanonical(t *testing.T) {
	for _, s := range spellings {
		for _, texts := range s.values {
			for _, text := range texts[1:] {
				got, ok := s.column.Canonical(nil, []byte(text), FixedZone(8*3600))
				if want := texts[0]; ok != (want != "") || ok && string(got) != want {
					t.Errorf("%s: %q gave %q and %t, want %q", s.column.Type, text, got, ok, want)
				}
			}
		}
	}
}

func FuzzCanonical(f *testing.F) {
	for _, s := range spellings {
		for _, texts := range s.values {
			for _, text := range texts {
				f.Add(text)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range spellings {
			spelling := s.column.Spelling()
			got, ok := s.column.Canonical(nil, []byte(text), UTC)
			if possible, certain := follow(t, spelling.Outline(), text); ok != spelling.Accepts([]byte(text)) || ok && !possible || certain && string(got) != text {
				t.Errorf("%s: %q is accepted: %t, said to be possible: %t, and certain: %t", s.column.Type, text, ok, possible, certain)
			}
			if i := slices.IndexFunc([]byte(text), func(b byte) bool { return !spelling.MayContain(b) }); ok && i >= 0 {
				t.Errorf("%s accepts %q but is said to have no %q", s.column.Type, text, text[i])
			}
			if ok && s.column.Kind == Decimal {
				a, _ := new(big.Rat).SetString(text)
				if b, _ := new(big.Rat).SetString(string(got)); a.Cmp(b) != 0 {
					t.Errorf("%s: %q became %q", s.column.Type, text, got)
				}
			}
		}
	})
}
