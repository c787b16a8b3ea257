package main

import "github.com/kustomize-remote/kremote/cmd/internal/fetchcheck"

func init() { programs["fetchcheck"] = fetchcheck.Main }
