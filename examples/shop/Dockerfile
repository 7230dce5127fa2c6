# From the repository's root: docker build -f examples/shop/Dockerfile -t shop .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /shop ./examples/shop

FROM scratch
COPY --from=build /shop /shop
USER 65532:65532
ENTRYPOINT ["/shop", "-listen", ":8080"]
