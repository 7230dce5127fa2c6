# The shop's policies. Give the database with --mysql or TIERCEL_MYSQL.
policies:
  - key: "shop:<id>"
    load: json
    query: >
      SELECT s.id, s.name, t.name AS type,
        (SELECT ROUND(AVG(stars), 1) FROM review WHERE shop_id = s.id) AS stars
      FROM shop s JOIN shop_type t ON t.id = s.type_id WHERE s.id = <id>
    invalidate_on:
      - table: shop
      - {table: review, match: [id=shop_id]}
      - {table: shop_type, all: true}   # rarely changes

  - key: "type:<type_id>:shops"
    table: shop
    load: rows
    query: SELECT id, name FROM shop WHERE type_id = <type_id> ORDER BY id LIMIT 100

  - key: "user:<id>"
    table: user
    load: hash
    columns: [name]   # passwords stay out of the cache
    bloom: true

  - key: "orders:<user_id>"
    load: rows
    query: >
      SELECT s.id AS sale, s.item FROM sale_order o JOIN sale s ON s.id = o.sale_id
      WHERE o.user_id = <user_id> ORDER BY s.id
    invalidate_on:
      - table: sale_order
      - {table: sale, all: true}
