# From the root of a clone:
#   docker build -f deploy/Dockerfile -t sqsward .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/sqsward/sqsward/internal/cli.releaseVersion=$VERSION" \
    -o /out/sqsward ./cmd/sqsward
# The dlq commands keep what does not fit in memory in /tmp.
RUN mkdir /empty && mkdir -m 1777 /empty/tmp

FROM scratch
COPY --from=build /empty/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/sqsward /sqsward
USER 65532:65532
ENTRYPOINT ["/sqsward"]
CMD ["work"]
