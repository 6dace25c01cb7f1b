VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
MODULE  := github.com/ballast/ballast
LDFLAGS := -s -w -X $(MODULE)/internal/operator/version.Version=$(VERSION)

# The agent is copied into users' images, so it must need no C library.
export CGO_ENABLED := 0

.DEFAULT_GOAL := help
include $(sort $(wildcard hack/make/*.mk))

.PHONY: help build demo sandbox clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build every command into bin/
	@echo "Building bin/ (seconds; about 3 minutes the first time)"
	@go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

# The sandbox pulls no images, so a Python environment stands in for the example's.
WITH_PADDLE = env=$$(hack/python-env.sh example/paddle-elastic/requirements.txt) && \
  exec bin/ballast-sandbox -image "paddle-elastic,path=$$env/bin,mount=$(CURDIR)/example/paddle-elastic:/workspace"

demo: build ## Watch a real Paddle job grow, shrink and finish (about 2 minutes)
	@$(WITH_PADDLE) -demo example/paddle-elastic/job.yaml

sandbox: build ## Run a local cluster with the operator, until Ctrl-C
	@$(WITH_PADDLE) -operator

clean: ## Remove what was built
	rm -rf bin dist
