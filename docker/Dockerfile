# The operator and the agent. From the root of the repository:
#   docker buildx build -f docker/Dockerfile --platform linux/amd64,linux/arm64 \
#     --build-arg VERSION=v1.2.3 -t REPOSITORY:v1.2.3 --push .
# `make image` builds the same without Docker, from hack/image.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build \
      -ldflags "-s -w -X github.com/ballast/ballast/internal/operator/version.Version=$VERSION" \
      -o /out/ ./cmd/ballast ./cmd/ballast-agent

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.version=$VERSION org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /usr/local/go/lib/time/zoneinfo.zip /usr/share/zoneinfo.zip
COPY --from=build /out/ /usr/local/bin/
ENV PATH=/usr/local/bin
ENV ZONEINFO=/usr/share/zoneinfo.zip
# A number, so that runAsNonRoot can be checked.
USER 65532:65532
ENTRYPOINT ["ballast"]
