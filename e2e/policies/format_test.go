package policies

import "testing"

func TestFormat(t *testing.T) {
	each(t, `CREATE TABLE item (item_id BIGINT UNSIGNED PRIMARY KEY, on_sale BOOLEAN, is_new BIT(1), stars TINYINT, unit_price DECIMAL(6,2), parent_id BIGINT);
		INSERT INTO item VALUES (18446744073709551615, TRUE, 0, 1, 9.5, NULL), (2, FALSE, 1, 0, 1, -7), (3, NULL, NULL, NULL, NULL, NULL);
		CREATE TABLE twice (id INT PRIMARY KEY, a_b INT, aB INT)`, `
policies:
  - {key: "json:<item_id>", table: item, load: json, format: [camel_case, booleans, bigint_strings]}
  - {key: "hash:<item_id>", table: item, load: hash, columns: [on_sale, is_new, stars], format: [camel_case, booleans]}
  - {key: "sale:<item_id>", table: item, load: value, columns: [on_sale], format: [booleans]}
  - {key: "plain:<item_id>", table: item, load: json, columns: [item_id, on_sale, is_new]}
  - key: "rows:<item_id>"
    load: rows
    query: SELECT item_id AS the_id, s AS sold, stars AS is_new FROM (SELECT item_id, on_sale s, stars FROM item) i WHERE item_id = <item_id>
    format: [booleans, bigint_strings]
  - {key: "twice:<id>", table: twice, load: json, format: [camel_case]}
`, func(r *rig) {
		r.wantKept(`
			GET json:18446744073709551615 => '{"itemId":"18446744073709551615","onSale":true,"isNew":false,"stars":1,"unitPrice":9.50,"parentId":null}'
			GET json:2 => '{"itemId":"2","onSale":false,"isNew":true,"stars":0,"unitPrice":1.00,"parentId":"-7"}'
			GET json:3 => '{"itemId":"3","onSale":null,"isNew":null,"stars":null,"unitPrice":null,"parentId":null}'
			HMGET hash:2 onSale isNew stars on_sale => ["false" "true" "0" nil]
			MGET sale:18446744073709551615 sale:2 sale:3 => ["true" "false" nil]
			GET plain:2 => '{"item_id":2,"on_sale":0,"is_new":1}'
			EXISTS rows:2 rows:3 => 2
			GET rows:2 => '[{"the_id":"2","sold":false,"is_new":0}]'`)
		r.wantError("GET twice:1", "camel_case names two columns aB")
	})
}
