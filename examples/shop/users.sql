-- The passwords are for trying the example, and nothing else.
CREATE USER shop IDENTIFIED BY 'example';
GRANT SELECT, INSERT, UPDATE, DELETE ON shop.* TO shop;

CREATE USER cache IDENTIFIED BY 'example';
GRANT SELECT ON shop.* TO cache;
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cache;
