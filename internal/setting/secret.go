package setting

// Secret names the settings whose values are never shown. It includes Redis's that Tiercel refuses,
// since the attempt is logged too, and an upstream has them.
var Secret = []string{
	"requirepass", "masteruser", "masterauth", "primaryuser", "primaryauth", "tls-key-file-pass", "tls-client-key-file-pass",
}
