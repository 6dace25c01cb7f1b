# The code of the gRPC service through which operators pair federated jobs.
PROTOC_GEN_GO      := $(TOOLS)/protoc-gen-go@v1.36.11/protoc-gen-go
PROTOC_GEN_GO_GRPC := $(TOOLS)/protoc-gen-go-grpc@v1.6.2/protoc-gen-go-grpc

$(PROTOC_GEN_GO):
	GOBIN=$(@D) go install google.golang.org/protobuf/cmd/$(notdir $(@D))

$(PROTOC_GEN_GO_GRPC):
	GOBIN=$(@D) go install google.golang.org/grpc/cmd/$(notdir $(@D))

.PHONY: generate-grpc

generate: generate-grpc

generate-grpc: $(PROTOC_GEN_GO) $(PROTOC_GEN_GO_GRPC)
	go run ./hack/protogen internal/feature/federation/wire/federation.proto $^
