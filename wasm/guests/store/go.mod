module store

go 1.23
