website_name: example
website_port: 8080
website_user: publisher
website_root: /var/www/{{ website_name }}
