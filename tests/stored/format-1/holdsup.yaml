title: A record in format 1
