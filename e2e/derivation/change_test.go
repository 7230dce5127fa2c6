package derivation

import "fmt"

// change returns statements for one session. Those that break a constraint fail, and the rest go on.
func (w *world) change() []string {
	switch n := w.IntN(100); {
	case n < 50:
		return []string{w.write()}
	case n < 60:
		return []string{w.write(), w.write(), w.write()}
	case n < 76:
		return []string{"BEGIN", w.write(), w.write(), w.write(), "COMMIT"}
	case n < 80:
		return []string{"BEGIN", w.write(), "SAVEPOINT s", w.write(), "ROLLBACK TO s", w.write(), pick(w.dice, "COMMIT", "ROLLBACK")}
	case n < 93:
		return []string{"SET binlog_row_image = " + pick(w.dice, "MINIMAL", "MINIMAL", "NOBLOB"), w.write(), "SET binlog_row_image = FULL"}
	case n < 96:
		return []string{"SET binlog_format = STATEMENT", w.write(), "SET binlog_format = ROW"}
	}
	return []string{w.alter(), w.write()}
}

func (w *world) write() string {
	t := pick(w.dice, w.tables...)
	id := 1 + w.IntN(ids)
	c := pick(w.dice, t.stored...)
	if w.chance(40) {
		c = pick(w.dice, t.stored[:3]...)
	}
	set := c.sql + " = " + w.value(c.kind)
	switch n := w.IntN(100); {
	case n < 38:
		return fmt.Sprintf("UPDATE %s SET %s WHERE id = %d", t.name, set, id)
	case n < 44:
		return fmt.Sprintf("UPDATE %s SET %s, a = %s WHERE b = %d", t.name, set, w.value(integer), id%4+1)
	case n < 50:
		return fmt.Sprintf("UPDATE %s SET id = %d WHERE id = %d", t.name, 1+w.IntN(ids), id)
	case n < 54:
		return fmt.Sprintf("UPDATE %s SET hits = hits + 1 WHERE id <= %d", t.name, id)
	case n < 58:
		return fmt.Sprintf("UPDATE %s x JOIN %s y ON y.id = x.a SET x.%s, y.a = %s WHERE x.id = %d",
			t.name, pick(w.dice, w.tables...).name, set, w.value(integer), id)
	case n < 68:
		return fmt.Sprintf("DELETE FROM %s WHERE id = %d", t.name, id)
	case n < 70:
		return fmt.Sprintf("DELETE FROM %s WHERE a = %d", t.name, id%4+1)
	case n < 76:
		return "REPLACE " + t.insert(w.dice, id)
	}
	return "INSERT " + t.insert(w.dice, id) + " ON DUPLICATE KEY UPDATE " + set
}

func (w *world) alter() string {
	t := pick(w.dice, w.tables...)
	return pick(w.dice,
		"ALTER TABLE "+t.name+" ADD INDEX extra ("+pick(w.dice, "a", "s", "b, a")+")",
		"ALTER TABLE "+t.name+" DROP INDEX extra",
		"ALTER TABLE "+t.name+" ADD COLUMN extra INT FIRST",
		"ALTER TABLE "+t.name+" DROP COLUMN extra",
		"TRUNCATE "+t.name,
		w.redefinableView(), w.redefinableView())
}

// redefinableView returns a new definition of v0, with the same columns.
func (w *world) redefinableView() string {
	g := w.grammar(2)
	g.relations = g.relations[:len(w.tables)]
	return "CREATE OR REPLACE VIEW v0 (id, a, b) AS " + g.query(demand{kinds: []*kind{integer, integer, integer}}).sql
}
