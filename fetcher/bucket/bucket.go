// Package bucket keeps copies of cache bundles in an S3-compatible bucket that
// several daemons share. Nothing depends on it: any failure only costs time.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
)

const (
	// How long the bucket may take to list an entry, and then to deliver each bundle.
	listPatience, readPatience = 2 * time.Second, 10 * time.Second
	// rest is how long a bucket that failed is left alone.
	rest = 15 * time.Second
)

// Bucket implements direct.Mirror.
type Bucket struct {
	client       *minio.Client
	name, prefix string
	limits       fetcher.Limits
	log          *slog.Logger

	restUntil atomic.Int64
	uploads   chan upload
	uploaders sync.WaitGroup
	closing   chan struct{}
	stop      context.CancelFunc

	reads, written, failures atomic.Int64
}

// Counts say what has passed between a daemon and its bucket.
type Counts struct{ Reads, Uploads, Failures int64 }

// Counts gives them since Open.
func (b *Bucket) Counts() Counts { return Counts{b.reads.Load(), b.written.Load(), b.failures.Load()} }

type upload struct{ name, file string }

// Open takes s3://BUCKET[/PREFIX], and the endpoint, region and credentials from the usual AWS_ variables.
func Open(address string, limits fetcher.Limits, log *slog.Logger) (*Bucket, error) {
	location, isS3 := strings.CutPrefix(address, "s3://")
	name, prefix, _ := strings.Cut(location, "/")
	if !isS3 || name == "" {
		return nil, errors.New("--store takes s3://BUCKET[/PREFIX]")
	}
	endpoint, err := url.Parse(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be http://HOST[:PORT] or https://HOST[:PORT]")
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds:      credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, &credentials.IAM{}}),
		Secure:     endpoint.Scheme != "http",
		Region:     cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		MaxRetries: 1,
	})
	if err != nil {
		return nil, fmt.Errorf("--store: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	b := &Bucket{
		client: client, name: name, prefix: path.Join(strings.Trim(prefix, "/"), cache.FormatDir),
		limits: limits, log: log, uploads: make(chan upload, 1024), closing: make(chan struct{}), stop: stop,
	}
	for range 4 {
		b.uploaders.Go(func() { b.uploadAll(ctx) })
	}
	return b, nil
}

func (b *Bucket) resting() bool { return time.Now().UnixNano() < b.restUntil.Load() }

func (b *Bucket) failed(action string, err error) {
	b.failures.Add(1)
	b.restUntil.Store(time.Now().Add(rest).UnixNano())
	b.log.Warn("the bucket failed; fetching from origins for a while", "action", action, "error", err)
}

// Fill adopts into the entry the bundles that it lacks, each verified object by object.
func (b *Bucket) Fill(ctx context.Context, store *cache.Store, entry *cache.Entry, origin string) {
	if b.resting() {
		return
	}
	listing, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	var names []string
	for object := range b.client.ListObjectsIter(listing, b.name, minio.ListObjectsOptions{Prefix: path.Join(b.prefix, entry.Key.String()) + "/"}) {
		if object.Err != nil {
			if ctx.Err() == nil {
				b.failed("list", object.Err)
			}
			return
		}
		if !slices.Contains(entry.Bundles(), path.Base(object.Key)) {
			names = append(names, object.Key)
		}
	}
	var readers sync.WaitGroup
	for _, name := range names {
		readers.Go(func() {
			w := store.NewWriter()
			defer w.Close()
			switch err := b.read(ctx, name, w); {
			case err == nil:
				b.reads.Add(1)
				entry.Adopt(w, origin)
			case errors.Is(err, cache.ErrDamaged) || errors.Is(err, io.ErrUnexpectedEOF) || minio.ToErrorResponse(err).StatusCode == http.StatusNotFound:
				b.failures.Add(1)
				b.log.Warn("a bundle in the bucket is damaged or gone; the next fetch replaces it", "object", name)
			case ctx.Err() == nil:
				b.failed("read", err)
			}
		})
	}
	readers.Wait()
}

func (b *Bucket) read(ctx context.Context, name string, w *cache.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	object, err := b.client.GetObject(ctx, b.name, name, minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer object.Close()
	return w.Decode(fetcher.Capped(object, b.limits.UnpackedSize, b.limits.UnpacksTooLarge()))
}

// Offer queues a new bundle for upload. With the queue full it is dropped, and some other daemon fetches it again.
func (b *Bucket) Offer(key cache.Key, file string) {
	select {
	case b.uploads <- upload{path.Join(b.prefix, key.String(), filepath.Base(file)), file}:
	default:
	}
}

func (b *Bucket) uploadAll(ctx context.Context) {
	for {
		select {
		case next := <-b.uploads:
			b.upload(ctx, next)
		case <-b.closing:
			if len(b.uploads) == 0 {
				return
			}
		}
	}
}

func (b *Bucket) upload(ctx context.Context, next upload) {
	if b.resting() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if _, err := b.client.FPutObject(ctx, b.name, next.name, next.file, minio.PutObjectOptions{}); err == nil {
		b.written.Add(1)
	} else if !errors.Is(err, os.ErrNotExist) {
		b.failed("upload", err)
	}
}

// Close gives the queued uploads a few seconds to finish.
func (b *Bucket) Close() {
	close(b.closing)
	defer time.AfterFunc(5*time.Second, b.stop).Stop()
	b.uploaders.Wait()
	b.stop()
}
