# The shop's policies. Give the database with --mysql or TIERCEL_MYSQL.
policies:
  - key: "shop:<id>"
    load: json
    query: >
      SELECT s.id, s.name, t.name AS type,
        (SELECT ROUND(AVG(stars), 1) FROM review WHERE shop_id = s.id) AS stars
      FROM shop s JOIN shop_type t ON t.id = s.type_id WHERE s.id = <id>

  - key: "type:<type_id>:shops"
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

  - key: "follows:<user_id>"
    table: follow
    load: set
    columns: [followed_id]

  - key: "likes:<shop_id>"
    load: value
    query: SELECT COUNT(*) FROM shop_like WHERE shop_id = <shop_id>

  - key: ranking
    load: zset
    query: SELECT shop_id, COUNT(*) AS likes FROM shop_like GROUP BY shop_id ORDER BY likes DESC, shop_id LIMIT 10
