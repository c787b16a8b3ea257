// Package httpfile downloads a file, or confirms that the cached copy is current.
package httpfile

import (
	"context"
	"net/http"
	"time"

	"github.com/kustomize-remote/kremote/cache"
	"github.com/kustomize-remote/kremote/fetcher"
	"github.com/kustomize-remote/kremote/fetcher/httpx"
	"github.com/kustomize-remote/kremote/urlparse"
)

// Version identifies what a URL gave.
type Version struct {
	ID                 cache.ID
	ETag, LastModified string
	RedirectedTo       string
}

// Get downloads client.Home into w, unless the origin confirms that known is still current.
func Get(ctx context.Context, client httpx.Client, known Version, w *cache.Writer) (Version, error) {
	header := http.Header{"Cache-Control": {"no-cache"}}
	if known.ETag != "" {
		header.Set("If-None-Match", known.ETag)
	} else if known.LastModified != "" {
		header.Set("If-Modified-Since", known.LastModified)
	}
	response, err := client.Get(ctx, client.Home, header)
	if err != nil {
		return Version{}, err
	}
	current := versionOf(response)
	if response.StatusCode == http.StatusNotModified && len(header) > 1 {
		httpx.Finish(response)
		// A validator means nothing at another URL, and "not modified since" is also true of a rollback.
		if current.RedirectedTo == known.RedirectedTo && (known.ETag != "" || response.Header.Get("Last-Modified") == known.LastModified) {
			return known, nil
		}
		return Get(ctx, client, Version{}, w)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		fault := httpx.StatusFault(response)
		fault.WantsCredential = fault.Code == fetcher.AuthFailed || fault.Code == fetcher.NotFound
		return Version{}, fault
	}
	limit, tooLarge := SizeLimit(client.Home, client.Pool.Limits)
	if response.ContentLength > limit {
		return Version{}, tooLarge
	}
	object, err := w.Add(cache.Raw, -1, fetcher.Capped(response.Body, limit, tooLarge))
	current.ID = object.ID
	return current, err
}

// SizeLimit is the limit that applies to a URL, and the fault for passing it.
func SizeLimit(target urlparse.URL, limits fetcher.Limits) (int64, *fetcher.Fault) {
	if urlparse.ArchiveFormat(target) != "" {
		return limits.PackSize, limits.PackTooLarge()
	}
	return limits.FileSize, limits.FileTooLarge()
}

func versionOf(response *http.Response) Version {
	version := Version{ETag: response.Header.Get("ETag")}
	if response.Request.Response != nil {
		version.RedirectedTo = string(httpx.FinalURL(response))
	}
	// A file can change twice within the second that Last-Modified names (RFC 9110, 8.8.2.2).
	modified, modifiedErr := http.ParseTime(response.Header.Get("Last-Modified"))
	now, dateErr := http.ParseTime(response.Header.Get("Date"))
	if modifiedErr == nil && dateErr == nil && now.Sub(modified) > time.Second {
		version.LastModified = response.Header.Get("Last-Modified")
	}
	return version
}
