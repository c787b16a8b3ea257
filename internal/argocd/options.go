package argocd

import (
	"errors"
	"time"

	"github.com/spf13/pflag"
)

// Options are the watcher's settings. AddFlags gives them their defaults.
type Options struct {
	// Refresh turns the watcher on.
	Refresh      bool
	Interval     time.Duration
	Cooldown     time.Duration
	MaxRefreshes int
	Retention    time.Duration
	Namespace    string
	ConfigMap    string
	KubeAPI      string
	// KubeAccount is a folder with the files token, ca.crt and namespace.
	KubeAccount string
}

// AddFlags adds the flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.Refresh, "argocd-refresh", false, "ask Argo CD for a hard refresh of each application whose remote base has moved")
	flags.DurationVar(&o.Interval, "argocd-interval", time.Minute, "how often to check the applications' remotes")
	flags.DurationVar(&o.Cooldown, "argocd-cooldown", 2*time.Minute, "the least time between two refreshes of one application")
	flags.IntVar(&o.MaxRefreshes, "argocd-max-refreshes", 60, "the most applications to refresh in one interval")
	flags.DurationVar(&o.Retention, "argocd-retention", 48*time.Hour, "forget a remote that no build has used for this long; keep it above Argo CD's cache expiration")
	flags.StringVar(&o.Namespace, "argocd-namespace", "", "Argo CD's `namespace` (default: the service account's)")
	flags.StringVar(&o.ConfigMap, "argocd-configmap", "", "keep the list of applications in the ConfigMap of this `name`, which replicas share (default: in the cache folder)")
	flags.StringVar(&o.KubeAPI, "argocd-kube-api", "", "the Kubernetes API's `URL` (default: the pod's own cluster)")
	flags.StringVar(&o.KubeAccount, "argocd-kube-account", "/var/run/secrets/kubernetes.io/serviceaccount", "the `folder` with the service account's token, ca.crt and namespace")
}

func (o *Options) validate() error {
	switch {
	case o.Interval <= 0 || o.Retention <= 0 || o.MaxRefreshes <= 0:
		return errors.New("--argocd-interval, --argocd-retention and --argocd-max-refreshes must be above zero")
	case o.Cooldown < 0:
		return errors.New("--argocd-cooldown may not be negative")
	case o.ConfigMap != "" && !isObjectName(o.ConfigMap):
		return errors.New("--argocd-configmap takes the name of a ConfigMap in Argo CD's namespace")
	}
	return nil
}
