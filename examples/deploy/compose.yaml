# The shop on http://127.0.0.1:8080, and Tiercel's dashboard on http://127.0.0.1:9379:
#   docker compose -f examples/deploy/compose.yaml up --build
name: tiercel-shop

services:
  mysql:
    image: mysql:8.4
    environment:
      MYSQL_DATABASE: shop
      MYSQL_ROOT_PASSWORD: example
    volumes:
      - ../shop/schema.sql:/docker-entrypoint-initdb.d/1-schema.sql:ro
      - ../shop/users.sql:/docker-entrypoint-initdb.d/2-users.sql:ro

  tiercel:
    build: ../..
    command: [--config, /etc/tiercel/tiercel.yaml]
    environment:
      TIERCEL_MYSQL: mysql://cache:example@mysql:3306/shop
      TIERCEL_ADMIN: 0.0.0.0:9379
      # Lets the dashboard answer from outside the container without a password.
      TIERCEL_ALLOW_UNAUTHENTICATED: "true"
    mem_limit: 256m
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:9379:9379"]
    volumes:
      - ../shop:/etc/tiercel:ro
      - data:/data
    healthcheck:   # ready once MySQL is up
      test: [CMD, /tiercel, ready]
      interval: 2s
      start_period: 3m

  shop:
    build: {context: ../.., dockerfile: examples/shop/Dockerfile}
    network_mode: service:tiercel   # one loopback, as in a pod
    environment:
      MYSQL_DSN: shop:example@tcp(mysql:3306)/shop
    depends_on:
      tiercel: {condition: service_healthy}

volumes:
  data:
