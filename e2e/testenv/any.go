package testenv

import "slices"

// AnyDatabase is SharedDatabase on the first flavor that is installed, for a test that needs only one.
func AnyDatabase(t T) *Database {
	return SharedDatabase(t, Databases[max(0, slices.IndexFunc(Databases, Flavor.Installed))])
}
