---
__nginx_user: nginx
nginx_sites_folder: /etc/nginx/conf.d
