package loader

import "testing"

func TestCamelCase(t *testing.T) {
	for name, want := range map[string]string{
		"type_id": "typeId", "TYPE_ID": "typeId", "TypeId": "typeId", "typeID": "typeID", "ID": "id", "a__b_": "aB",
		"_id": "_id", "__": "__", "line_2_text": "line2Text", "größe_übrig": "größeÜbrig", "名_前": "名前",
	} {
		if got := camelCase(name); got != want {
			t.Errorf("%s became %s, want %s", name, got, want)
		}
	}
}
