module broadcast

go 1.23
