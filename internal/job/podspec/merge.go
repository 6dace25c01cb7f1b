package podspec

import "maps"

// merged returns the entries of all maps, of which later ones win. It is nil if there are none.
func merged[M ~map[K]V, K comparable, V any](all ...M) M {
	var result M
	for _, m := range all {
		if result == nil && len(m) > 0 {
			result = M{}
		}
		maps.Copy(result, m)
	}
	return result
}

// union appends over to base. An item whose key is already there replaces the
// earlier one in its place, so that $(NAME) references still find it.
func union[T any](base, over []T, key func(T) string) []T {
	position := make(map[string]int, len(base)+len(over))
	for i, item := range base {
		position[key(item)] = i
	}
	for _, item := range over {
		if i, ok := position[key(item)]; ok {
			base[i] = item
			continue
		}
		position[key(item)] = len(base)
		base = append(base, item)
	}
	return base
}
