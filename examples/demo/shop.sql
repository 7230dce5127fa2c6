CREATE TABLE shop (
  id     BIGINT UNSIGNED PRIMARY KEY,
  name   VARCHAR(100) NOT NULL,
  city   VARCHAR(50) NOT NULL,
  rating DECIMAL(2,1)
);
INSERT INTO shop VALUES
  (1, 'Corner Bakery', 'Lisbon', 4.6),
  (2, 'Noodle House', 'Chengdu', 4.8),
  (3, 'Harbour Books', 'Bergen', NULL);

CREATE TABLE item (
  id      BIGINT UNSIGNED PRIMARY KEY,
  shop_id BIGINT UNSIGNED NOT NULL,
  name    VARCHAR(100) NOT NULL,
  price   DECIMAL(8,2) NOT NULL
);
INSERT INTO item VALUES
  (1, 1, 'Custard tart', 1.40),
  (2, 2, 'Dan dan noodles', 3.20);
