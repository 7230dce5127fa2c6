# goreleaser release --snapshot --clean writes the archives to dist/ and publishes nothing.
version: 2
project_name: tiercel

builds:
  - main: ./cmd/tiercel
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    # tiercel version prints the tag that Go records.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files: [LICENSE, README.md, CHANGELOG.md, config.yaml, docs/*]

checksum:
  name_template: checksums.txt

changelog:
  disable: true
