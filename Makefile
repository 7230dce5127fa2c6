.PHONY: build servers test test-bullmq test-clients lint docs demo bench clean

build: ## Build bin/tiercel
	CGO_ENABLED=0 go build -trimpath -o bin/tiercel ./cmd/tiercel

servers: ## Install the real servers that tests, the demo and benchmarks start
	@tools/install-servers

test: ## Run every test with the race detector; a server that should be there and is not fails
	servers=$$(tools/install-servers) && TIERCEL_REQUIRE_SERVERS=$$servers go test -race $(TESTFLAGS) ./...

test-bullmq: ## Run BullMQ's jobs through Tiercel; needs node and npm
	go test -tags npm -count 1 -run BullMQ -v ./e2e/scripting

test-clients: ## Run redis-py, ioredis and node-redis through Tiercel; needs node, npm, and a PYTHON with redis-py
	go test -tags clients -count 1 -run 'Python|Node|JavaExample' -v ./e2e/clients

lint: ## Run gofmt, go vet and golangci-lint
	tools/lint

docs: ## Rewrite the list of commands in docs/compatibility.md
	go test ./e2e/compatibility -update

demo: build ## Show a miss, a hit and an invalidation on a throwaway database
	@tools/install-servers --any mariadb mysql >/dev/null
	@go run ./examples/demo -tiercel bin/tiercel

bench: build ## Compare with Redis and Valkey; CASES="get/16 memory" picks cases, and CASES=wide runs the wide set
	@tools/install-servers redis valkey >/dev/null
	@go run ./bench -tiercel bin/tiercel $(BENCHFLAGS) $(CASES)

clean:
	rm -rf bin
