policies:
  - key: "shop:<id>"
    table: shop
    load: json
  - key: "item:<id>"
    table: item
    load: hash
    columns: [name, price]
