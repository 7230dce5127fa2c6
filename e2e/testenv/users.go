package testenv

// CreateUsers makes the benchmarks' table, user, with ids from 0 up to rows.
func (db *Database) CreateUsers(rows int) {
	db.t.Helper()
	db.Exec(`CREATE TABLE user (id BIGINT PRIMARY KEY, email VARCHAR(60), name VARCHAR(60), price DECIMAL(10,2), at DATETIME, n INT);
		INSERT INTO user VALUES (0, 'someone@example.com', REPEAT('n', 30), 1.5, NOW(), 0)`)
	for have := 1; have < rows; have *= 2 {
		db.Exec("INSERT INTO user SELECT id + ?, email, name, price, at, n FROM user WHERE id < ?", have, rows-have)
	}
}
