---
__nginx_user: www-data
nginx_sites_folder: /etc/nginx/sites-available
