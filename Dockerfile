# docker build -t tiercel .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# With .git, from which Go takes the version.
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/tiercel ./cmd/tiercel \
 && mkdir /out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/tiercel /tiercel
# The default engine.dir, seen from the working directory /.
COPY --from=build --chown=65532:65532 /out/data /data
VOLUME /data
# For redis-cli --rdb with persistence off, and an upstream's replies that do not fit in memory.
ENV TMPDIR=/data
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
HEALTHCHECK --interval=5s --start-period=1m CMD ["/tiercel", "ready"]
ENTRYPOINT ["/tiercel"]
