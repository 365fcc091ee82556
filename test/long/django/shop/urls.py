from django.contrib import admin
from django.urls import path

from shop.models import Ticket

admin.site.register(Ticket, list_display=["title"], search_fields=["title"])
urlpatterns = [path("admin/", admin.site.urls)]
