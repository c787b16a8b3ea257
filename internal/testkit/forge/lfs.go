package forge

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/kustomize-remote/kremote/cache"
)

const lfsPrefix = "/info/lfs/objects/"

// Pointer is the LFS pointer that stands for content.
func Pointer(content string) string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", cache.Sum([]byte(content)), len(content))
}

// LFS uploads an object, and returns the pointer to commit.
func (r *Repo) LFS(content string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lfs[string(cache.Sum([]byte(content)))] = content
	return Pointer(content)
}

func (r *Repo) serveLFS(w http.ResponseWriter, request *http.Request, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if content, ok := r.lfs[name]; ok {
		_, _ = io.WriteString(w, content)
		return
	}
	var batch struct{ Objects []struct{ OID string } }
	if name != "batch" || json.NewDecoder(request.Body).Decode(&batch) != nil {
		http.NotFound(w, request)
		return
	}
	var answers []string
	for _, object := range batch.Objects {
		answer := `"error":{"code":404,"message":"Object does not exist"}`
		if content, ok := r.lfs[object.OID]; ok {
			answer = fmt.Sprintf(`"size":%d,"actions":{"download":{"href":%q,"header":{"Authorization":%q}}}`,
				len(content), r.URL()+".git"+lfsPrefix+object.OID, request.Header.Get("Authorization"))
		}
		answers = append(answers, fmt.Sprintf(`{"oid":%q,%s}`, object.OID, answer))
	}
	w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
	_, _ = fmt.Fprintf(w, `{"objects":[%s]}`, strings.Join(answers, ","))
}
