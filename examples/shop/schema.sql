CREATE TABLE shop_type (
  id   BIGINT PRIMARY KEY,
  name VARCHAR(50) NOT NULL
);
CREATE TABLE shop (
  id        BIGINT PRIMARY KEY AUTO_INCREMENT,
  type_id   BIGINT NOT NULL,
  name      VARCHAR(100) NOT NULL,
  longitude DOUBLE NOT NULL,
  latitude  DOUBLE NOT NULL,
  FOREIGN KEY (type_id) REFERENCES shop_type (id)
);
CREATE TABLE user (
  id              BIGINT PRIMARY KEY AUTO_INCREMENT,
  name            VARCHAR(50) NOT NULL UNIQUE,
  password_salt   VARBINARY(32) NOT NULL,
  password_rounds INT NOT NULL,
  password_hash   BINARY(32) NOT NULL
);
CREATE TABLE review (
  shop_id BIGINT NOT NULL,
  user_id BIGINT NOT NULL,
  stars   TINYINT NOT NULL,
  PRIMARY KEY (shop_id, user_id)
);
CREATE TABLE shop_like (
  shop_id BIGINT NOT NULL,
  user_id BIGINT NOT NULL,
  PRIMARY KEY (shop_id, user_id)
);
CREATE TABLE follow (
  user_id     BIGINT NOT NULL,
  followed_id BIGINT NOT NULL,
  PRIMARY KEY (user_id, followed_id)
);
CREATE TABLE sale (
  id       BIGINT PRIMARY KEY,
  item     VARCHAR(100) NOT NULL,
  quantity INT NOT NULL
);
CREATE TABLE sale_order (
  user_id BIGINT NOT NULL,
  sale_id BIGINT NOT NULL,
  PRIMARY KEY (user_id, sale_id),
  KEY (sale_id)
);

INSERT INTO shop_type VALUES (1, 'Food'), (2, 'Books');
INSERT INTO shop VALUES
  (1, 1, 'Corner Bakery', -9.1393, 38.7139),
  (2, 1, 'Noodle House', -9.1355, 38.7163),
  (3, 2, 'Harbour Books', -9.2060, 38.6970);
INSERT INTO sale VALUES (1, 'Box of custard tarts', 5);
