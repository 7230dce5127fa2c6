package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	shopProducts, shopCategories, shopBrands = 5000, 50, 100
	shopCustomers, shopOrders, shopReviews   = 2000, 5000, 10_000
	shopPageSize                             = 20
	shopPages                                = shopProducts / shopCategories / shopPageSize // in each category
)

var shopTables = fmt.Sprintf(`
	CREATE TABLE digit (d INT); INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
	CREATE TABLE number AS SELECT a.d * 1000 + b.d * 100 + c.d * 10 + e.d AS n FROM digit a, digit b, digit c, digit e;
	CREATE TABLE brand (id INT PRIMARY KEY, name VARCHAR(40));
	CREATE TABLE product (id INT PRIMARY KEY, category_id INT, brand_id INT, name VARCHAR(60), price DECIMAL(8,2),
		stock INT, sold INT, views INT DEFAULT 0, INDEX (category_id, price), INDEX (brand_id));
	CREATE TABLE review (id INT AUTO_INCREMENT PRIMARY KEY, product_id INT, stars INT, INDEX (product_id));
	CREATE TABLE customer (id INT PRIMARY KEY, name VARCHAR(40), address VARCHAR(80), visits INT DEFAULT 0);
	CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT, total DECIMAL(8,2), stage INT DEFAULT 0, INDEX (customer_id));
	INSERT INTO brand SELECT n, CONCAT('brand ', n) FROM number WHERE n < %[3]d;
	INSERT INTO product (id, category_id, brand_id, name, price, stock, sold)
		SELECT n, n %% %[2]d, CRC32(n) %% %[3]d, CONCAT('product ', n), 5 + CRC32(-n) %% 9500 / 100, 1000000, CRC32(n) %% 97 FROM number WHERE n < %[1]d;
	INSERT INTO review (product_id, stars) SELECT CRC32(n) %% %[1]d, 1 + n %% 5 FROM number WHERE n < %[6]d;
	INSERT INTO customer (id, name, address) SELECT n, CONCAT('customer ', n), CONCAT(n, ' High Street') FROM number WHERE n < %[4]d;
	INSERT INTO orders (id, customer_id, total) SELECT n, CRC32(n) %% %[4]d, 10 + n %% 90 FROM number WHERE n < %[5]d;
	ANALYZE TABLE brand, product, review, customer, orders`,
	shopProducts, shopCategories, shopBrands, shopCustomers, shopOrders, shopReviews)

// A shopPolicy is one kind of key.
type shopPolicy struct {
	kind     string
	pattern  string
	settings string
	// written is the narrowest invalidate_on that is right for a Tiercel that derives none.
	written string
	share   int // of reads, in percent
	keys    int
	key     func(n int) string
}

func numbered(prefix string) func(int) string {
	return func(n int) string { return fmt.Sprint(prefix, n) }
}

var shopPolicies = []shopPolicy{
	{"rows", "product:<id>", "table: product, load: json, columns: [id, name, price, stock]", "", 30, shopProducts, numbered("product:")},
	{"rows", "customer:<id>", "table: customer, load: json, columns: [id, name, address]", "", 10, shopCustomers, numbered("customer:")},
	{"documents", "detail:<id>", `load: json, query: "SELECT p.id, p.name, p.price, b.name AS brand,
		(SELECT COUNT(*) FROM review WHERE product_id = p.id) AS reviews FROM product p JOIN brand b ON b.id = p.brand_id WHERE p.id = <id>"`,
		`{table: product}, {table: review, match: [id=product_id]}, {table: brand, keys: "SELECT id FROM product WHERE brand_id = <id>"}`,
		20, shopProducts, numbered("detail:")},
	{"documents", "order:<id>", `load: json, query: "SELECT o.id, o.total, o.stage, c.name, c.address
		FROM orders o JOIN customer c ON c.id = o.customer_id WHERE o.id = <id>"`,
		`{table: orders}, {table: customer, keys: "SELECT id FROM orders WHERE customer_id = <id>"}`,
		10, shopOrders, numbered("order:")},
	{"pages", "page:<category_id>:<offset>:<limit>", `load: rows, query: "SELECT id, name, price FROM product
		WHERE category_id = <category_id> ORDER BY price, id LIMIT <limit> OFFSET <offset>"`,
		`{table: product, all: true}`, // no row gives an offset or a limit
		20, shopCategories * shopPages, func(n int) string {
			return fmt.Sprintf("page:%d:%d:%d", n%shopCategories, n/shopCategories*shopPageSize, shopPageSize)
		}},
	{"rankings", "top:<category_id>", `load: rows, query: "SELECT id, name, sold FROM product
		WHERE category_id = <category_id> ORDER BY sold DESC, id LIMIT 10"`,
		`{table: product}`, 10, shopCategories, numbered("top:")},
}

func shopSettings(url string, derived bool) string {
	text := fmt.Sprintf("mysql: {url: %q, query_timeout: 30s}\npolicies:\n", url)
	for _, p := range shopPolicies {
		settings := strings.Join(strings.Fields(p.settings), " ")
		if !derived && p.written != "" {
			settings += ", invalidate_on: [" + p.written + "]"
		}
		text += fmt.Sprintf("- {key: %q, %s}\n", p.pattern, settings)
	}
	return text
}

// shopper makes the operations, which are the same for each seed.
type shopper struct {
	random *rand.Rand
	skews  map[int]*rand.Zipf // by the number of keys
}

func newShopper(seed uint64) *shopper {
	return &shopper{rand.New(rand.NewPCG(seed, 0)), map[int]*rand.Zipf{}}
}

func (s *shopper) popular(keys int) int {
	if s.skews[keys] == nil {
		s.skews[keys] = rand.NewZipf(s.random, 1.1, 1, uint64(keys-1))
	}
	return int(s.skews[keys].Uint64())
}

// next returns a statement, or else a key to read and the index of its policy.
func (s *shopper) next() (statement, key string, policy int) {
	if s.random.IntN(100) < 5 {
		return s.write(), "", 0
	}
	for at := s.random.IntN(100); at >= shopPolicies[policy].share; policy++ {
		at -= shopPolicies[policy].share
	}
	return "", shopPolicies[policy].key(s.popular(shopPolicies[policy].keys)), policy
}

// write follows popularity where shoppers cause it, and is spread evenly where the shop's staff do.
func (s *shopper) write() string {
	switch at := s.random.IntN(200); {
	case at < 80:
		return fmt.Sprint("UPDATE product SET views = views + 1 WHERE id = ", s.popular(shopProducts))
	case at < 100:
		return fmt.Sprint("UPDATE customer SET visits = visits + 1 WHERE id = ", s.popular(shopCustomers))
	case at < 130:
		return fmt.Sprint("UPDATE product SET stock = stock - 1, sold = sold + 1 WHERE id = ", s.popular(shopProducts))
	case at < 145:
		return fmt.Sprintf("INSERT INTO review (product_id, stars) VALUES (%d, 5)", s.popular(shopProducts))
	case at < 170:
		return fmt.Sprint("UPDATE orders SET stage = stage + 1 WHERE id = ", s.random.IntN(shopOrders))
	case at < 190:
		return fmt.Sprint("UPDATE product SET price = price + 0.5 WHERE id = ", s.random.IntN(shopProducts))
	case at < 199:
		return fmt.Sprintf("UPDATE customer SET address = '%d Low Road' WHERE id = %d", s.random.Uint32(), s.random.IntN(shopCustomers))
	default:
		return fmt.Sprintf("UPDATE brand SET name = 'brand %d' WHERE id = %d", s.random.Uint32(), s.random.IntN(shopBrands))
	}
}
