// Package upstream tests sidecars before real Redis and Valkey servers: standalone, under Sentinels
// and as a Cluster, alone and as a fleet with a database.
package upstream
