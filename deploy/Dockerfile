# From the top of the checkout:
#   docker build -f deploy/Dockerfile -t kremote .                  the daemon and the init container
#   docker build -f deploy/Dockerfile -t kremote-ci --target ci .   for CI jobs, with a shell, git and ssh
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/kremote ./cmd/kremote

FROM alpine:3 AS ci
RUN apk add --no-cache git openssh-client
RUN --mount=from=build,source=/out,target=/out /out/kremote install /usr/local/bin

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/kremote /usr/local/bin/kremote
# Argo CD's user, since the sidecar and the repo server share the cache and the socket.
USER 999:999
ENTRYPOINT ["/usr/local/bin/kremote"]
