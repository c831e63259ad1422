//go:build wasip1

// The build adds this file to go-sockaddr, which lacks it for this target. memberlist never calls it.

package sockaddr

import "errors"

type routeInfo struct{ cmds map[string][]string }

// NewRouteInfo fails, since a guest has no routes.
func NewRouteInfo() (RouteInterface, error) {
	return nil, errors.New("WASI has no routes")
}

func (routeInfo) GetDefaultInterfaceName() (string, error) {
	return "", errors.New("WASI has no routes")
}
